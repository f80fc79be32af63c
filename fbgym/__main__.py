from fbgym.cli.app import main

main()
