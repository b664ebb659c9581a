"""The conditional GAN: the paper's, the default's, and one with a user's networks or loss."""
