from gpu_conformance.cli import main

main()
