"""Small programs that run beside the project's code. They import nothing else of upnotch."""
