"""The rows of text files, byte for byte: sampling them, splitting them, learning from them."""
