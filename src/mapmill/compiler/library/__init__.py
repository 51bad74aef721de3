"""The built-in functions, methods and operators that compiled code has. Importing a module registers them."""
