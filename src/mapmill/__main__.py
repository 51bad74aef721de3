from mapmill.cli import main

main()
