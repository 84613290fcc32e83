project = "sm_robust"
author = "the sm_robust developers"
copyright = "2027, the sm_robust developers"

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_heading_anchors = 3
default_role = "literal"
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False
napoleon_use_ivar = True
exclude_patterns = ["_build"]
html_theme_options = {"page_width": "1150px"}
