# Download Java libraries from Maven Central, with Maven, Gradle or sbt.
allow:
  - GET,HEAD repo.maven.apache.org/maven2/**
  - GET,HEAD repo1.maven.org/maven2/**
tests:
  - {request: GET https://repo.maven.apache.org/maven2/junit/junit/4.13.2/junit-4.13.2.pom, expect: allow}
  - {request: HEAD https://repo1.maven.org/maven2/junit/junit/maven-metadata.xml, expect: allow}
  - {request: PUT https://repo1.maven.org/maven2/acme/app/1/app-1.jar, expect: deny}
  - {request: POST https://central.sonatype.com/api/v1/publisher/upload, expect: deny}
