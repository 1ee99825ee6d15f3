from upnotch.cli.main import main

main()
