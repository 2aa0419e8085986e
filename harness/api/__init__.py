"""What `import zeroulp` offers."""
