"""`upnotch init`: works out a config with the languages' help, tries it out, and writes the project's files."""
