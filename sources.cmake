# The sources of each folder's library: all but the executables' main files.
function(add_sources folder)
  string(REGEX MATCH "^[a-z]+" layer ${folder})
  list(TRANSFORM ARGN PREPEND ${folder}/)
  set(${layer}_sources ${${layer}_sources} ${ARGN} PARENT_SCOPE)
endfunction()

add_sources(policy advice.c agent_arguments.c agent_claude.c agent_codex.c agent_defined.c
  agent_note.c agent_pi.c agents.c browser.c companion.c companion_runners.c config.c control.c
  copies.c entry.c environment.c explain.c host.c inside.c key_values.c keys.c links.c prerequisites.c
  remote.c syscalls.c tamper.c typed.c)
add_sources(policy/audit inventory.c secrets.c)
add_sources(policy/base clock.c digest.c error.c file.c hash.c inert.c json.c json_edit.c memory.c
  message.c pairs.c path.c resolve.c seen.c stored.c text.c toml.c tree.c whole.c)
add_sources(policy/credentials logins.c path.c plan.c rules.c secret.c slots.c trust.c)
add_sources(policy/git access.c borrowed.c config.c curated.c edit.c enclosing.c folder.c forges.c
  guards.c includes.c index.c layout.c merge.c oid.c operation.c plan.c private.c program.c repos.c
  risk.c search.c subfolder.c tokens.c)
add_sources(policy/grants grant.c wish.c)
add_sources(policy/net address.c explain.c listeners.c log.c name.c policy.c ports.c ports_explain.c
  proxy.c resolv.c route.c rules.c values.c verdict.c)
add_sources(policy/plan build.c describe.c etc.c finish.c folders.c guarded.c locks.c lookup.c
  paths.c patterns.c published.c rows.c sockets.c ssh.c state.c system.c toolchains.c workspace.c)
add_sources(policy/review baseline.c fields.c finding.c inspect.c known.c quiet.c shadows.c)
add_sources(policy/state due.c plan.c setup.c stamp.c)
add_sources(policy/tools agent_files.c environments.c filter.c formats.c gaps.c hostname.c
  programs.c servers.c settings.c tools.c yaml.c)

add_sources(sandbox child.c events.c exec.c jail.c loop.c prepare.c privileges.c repair.c sandbox.c
  sweep.c watch.c)
add_sources(sandbox/broker bridge.c dial.c divert.c dns.c finder.c gate.c greeting.c http.c
  inquiry.c inside_listeners.c journal.c lookup.c loopback.c names.c no_tunnel.c packet.c protocol.c
  proxy_mode.c published.c replace.c resolver.c ruleset.c shared.c sockets.c socks.c table.c tcp.c
  tls.c udp.c update.c via_proxy.c wiring.c)
add_sources(sandbox/git mirror.c)
add_sources(sandbox/helper confine.c serial.c)
add_sources(sandbox/init confirm.c protocol.c)
add_sources(sandbox/keeper authority.c body.c bytes.c connections.c filter_lfs.c filter_logins.c
  filter_rules.c filters.c filters_layout.c head.c login_client.c protocol.c push.c session.c
  stream.c token_request.c upstream.c vault.c)
add_sources(sandbox/relay escapes.c escapes_replies.c escapes_rules.c newlines.c paste.c paste_key.c
  pump.c streams.c terminal.c)
add_sources(sandbox/root anchors.c blanks.c etc.c graft.c proc.c root.c rows.c tree.c)
add_sources(sandbox/watcher protocol.c)
set(watcher_sources at_exit.c git_folders.c guards.c home.c state_items.c) # they call its main.c
list(TRANSFORM watcher_sources PREPEND sandbox/watcher/)
add_sources(sandbox/warden confine.c kept.c)
add_sources(sandbox/warden/git carry.c config.c index.c index_trim.c lfs.c members.c notes.c
  objects.c operations.c refs.c refstore.c reset.c run.c shallow.c stash.c stubs.c submodules.c
  swap.c)
add_sources(sandbox/warden/isolate job.c written.c)
add_sources(sandbox/warden/review command.c disarm.c dissociate.c file_copies.c job.c
  known_changes.c ledger.c normalise.c report.c runs.c traps.c traps_config.c traps_files.c
  traps_hooks.c traps_marks.c undo.c whole_tree.c)
add_sources(sandbox/warden/snapshot batch.c cache.c compare.c diff.c history.c job.c listing.c
  objects.c progress.c repository.c rollback.c rollback_files.c rollback_git.c rollback_steps.c
  scan.c snapshot.c store.c write_tree.c)
add_sources(sandbox/warden/state conversation.c conversation_index.c disk.c document.c folder_copy.c
  folder_read.c folder_sync.c job.c key_rules.c logins.c mask.c notes.c prompt_history.c set.c
  settings.c)

add_sources(probes attempt.c breakout.c brief.c capture.c files.c finding.c git.c live.c network.c
  processes.c subject.c syscalls.c)

add_sources(verify battery.c exposure.c jail.c leaks.c openings.c report.c report_junit.c
  report_text.c settings.c transfer.c view.c)
add_sources(verify/audit identity.c lines.c report.c watch.c)
add_sources(verify/doctor agent.c brief.c inside.c mcp.c outside.c secrets.c tools.c topics.c)

add_sources(launcher launch.c logs.c options.c reader.c relay.c session.c spawn.c stdio.c warden.c
  watcher.c)
add_sources(launcher/commands clean.c log.c open.c policy.c review.c run.c why.c)
add_sources(launcher/commands/companion answer.c command.c execute.c pins.c records.c serve.c
  store.c)
add_sources(launcher/commands/forge auth.c credential.c)
add_sources(launcher/commands/grants allow.c apply.c ask.c choose.c offers.c ps.c running.c save.c)
add_sources(launcher/commands/install act_as.c entries.c install.c managed.c node.c npm.c record.c
  source.c store.c subprocess.c survey.c uninstall.c)
add_sources(launcher/commands/isolate child.c command.c errors.c expect.c inherited.c options.c
  outputs.c prune.c sandbox.c)
add_sources(launcher/commands/snapshots diff.c print.c request.c rollback.c)
add_sources(launcher/commands/verify canaries.c doctor.c examine.c probe.c verify.c)
add_sources(launcher/stages control.c create.c grants.c kept.c limits.c portal.c questions.c
  records.c sweep.c worktree.c)
add_sources(launcher/stages/git job.c prepare.c stage.c)
add_sources(launcher/stages/keeper stage.c)
add_sources(launcher/stages/network log.c stage.c)
add_sources(launcher/stages/review job.c pending.c stage.c)
add_sources(launcher/stages/snapshot heartbeat.c job.c)
add_sources(launcher/stages/state request.c review.c stage.c)
