"""What every layer needs: errors, images, threads, progress, stored files, estimators."""
