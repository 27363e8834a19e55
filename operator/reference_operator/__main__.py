from reference_operator.main import main

main()
