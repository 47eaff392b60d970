list(REMOVE_ITEM launcher_sources launcher/commands/install/json_edit.c
  launcher/commands/install/settings.c)
add_sources(policy agent_arguments.c agent_defined.c agent_note.c)
add_sources(policy/base json_edit.c)
