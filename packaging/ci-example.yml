# A GitHub Actions job that proves the sandbox on the runner, before any agent is given work there.
# It expects claude-sandbox's source in the folder claude-sandbox of your repository, as a submodule.
name: sandbox
on: [push, pull_request]
permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
          persist-credentials: false # or the token lies in the workspace, where the agent reads it
      - name: Install claude-sandbox
        run: sudo claude-sandbox/packaging/install
      # --strict also fails on a defence that is off, and on a disclosure that the configuration
      # allows. Name each one that you mean to keep: --accept 06 for ssh-agent = on, say.
      - name: Verify
        run: claude-sandbox verify --strict --junit >verify.xml
      - name: Show the report
        if: failure()
        run: claude-sandbox verify --strict
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: sandbox-verification
          path: verify.xml
