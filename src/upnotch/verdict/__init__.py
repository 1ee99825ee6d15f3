"""The statistics and the rules that turn measured pairs into a verdict. Nothing in this package does any I/O."""
