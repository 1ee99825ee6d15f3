"""Words runs and verdicts for people: as plain text, as Markdown, as a pull request's text and as an HTML page."""
