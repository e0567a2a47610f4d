// Stands for a source that has moved since it was compiled.
