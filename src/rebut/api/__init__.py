"""The library's front door. The public names are those that `rebut` itself exports."""
