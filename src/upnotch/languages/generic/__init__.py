"""What needs no language: a timed command, a printed number, and the files of languages with no package here."""
