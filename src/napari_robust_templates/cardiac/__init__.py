"""The left ventricle's volumes, ejection fraction and mass, from a short-axis stack."""
