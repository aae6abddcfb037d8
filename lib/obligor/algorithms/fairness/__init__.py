"""Fair lending: protected groups, their disparities, proxies, and less disparate models."""
