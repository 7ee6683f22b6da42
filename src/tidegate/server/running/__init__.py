"""The program that runs: deploying it, and watching it."""
