"""Where the pipeline's own files are, in a checkout and in an installed package."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
ROOT = PACKAGE / "project" if (PACKAGE / "project").is_dir() else PACKAGE.parents[1]

SNAKEFILE = ROOT / "Snakefile"
CONFIGS = ROOT / "config"
KERNELS = ROOT / "kernels"
INCLUDE = KERNELS / "include"
SCHEMAS = ROOT / "workflow" / "schemas"
TEMPLATES = ROOT / "reports" / "templates"
