from partwise.cli.main import main

main()
