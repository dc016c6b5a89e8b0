"""What an encoder-decoder gets wrong, and where it stops generalising."""
