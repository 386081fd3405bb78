"""`python -m hop_lineage_provider` is the `hop-lineage` command."""

from hop_lineage_provider.cli.main import main

if __name__ == "__main__":
    main()
