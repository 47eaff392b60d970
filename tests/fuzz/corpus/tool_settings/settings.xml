<?xml version="1.0" encoding="UTF-8"?>
<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0">
  <!-- company -->
  <servers><server><id>corp</id><password>secret</password></server></servers>
  <mirrors>
    <mirror>
      <id>corp</id>
      <mirrorOf>*</mirrorOf>
      <url>https://me:pw@maven.corp.example/all</url>
    </mirror>
  </mirrors>
</settings>
