# company
enableScripts: false
npmMinimalAgeGate: 4320
npmScopes:
  corp:
    npmRegistryServer: "https://me:pw@npm.corp.example/"
    npmAuthToken: 'secret'
npmPreapprovedPackages:
  - "@corp/*"
unsafeHttpWhitelist: [a.example, b.example]
