"""Java: JMH, and the JUnit reports of Maven and Gradle."""
