"""Pure numerics: nothing here reads a file, a warehouse or a configuration."""
