from capsim.cli.app import main

main()
