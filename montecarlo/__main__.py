"""`python -m montecarlo` is `bayesgap`, for where scripts are not on the path."""

from montecarlo.cli import main

if __name__ == "__main__":
    main()
