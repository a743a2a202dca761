# Download Python packages from PyPI, with pip, uv or Poetry.
# Uploads go to upload.pypi.org, which is not allowed.
allow:
  - GET,HEAD pypi.org/simple/**
  - GET,HEAD pypi.org/pypi/*/json              # the JSON API, which Poetry reads
  - GET,HEAD pypi.org/pypi/*/*/json
  - GET,HEAD files.pythonhosted.org/packages/**  # where the index's links lead
tests:
  - {request: GET https://pypi.org/simple/requests/, expect: allow}
  - {request: GET https://files.pythonhosted.org/packages/f9/9b/335f/requests-2.32.3-py3-none-any.whl.metadata, expect: allow}
  - {request: POST https://upload.pypi.org/legacy/, expect: deny}
  - {request: POST https://pypi.org/legacy/, expect: deny}
  - {request: GET https://pypi.org/manage/account/, expect: deny}
