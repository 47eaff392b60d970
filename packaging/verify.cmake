# Not under doc/, which images leave out and packages compress: doctor names this page.
install(FILES docs/troubleshooting.md packaging/ci-example.yml DESTINATION ${SHARE}/claude-sandbox)
# Claude Code offers the commands in its managed folder to every user, wrapped or not.
install(FILES packaging/verify-sandbox.md DESTINATION /etc/claude-code/.claude/commands)
