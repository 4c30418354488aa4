from partwise.cli import main

main()
