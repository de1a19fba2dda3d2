"""The cluster backend: kind, deployment, k6 and sampling."""
