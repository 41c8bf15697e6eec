from ulpcheck.cli import main

main()
