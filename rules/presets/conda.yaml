# Download packages from a conda server, with conda, mamba or pixi.
# `conda config --show channel_alias` prints your server. Add /CHANNEL to allow that channel alone.
allow:
  - GET,HEAD $REGISTRY/**/*repodata*  # the index, in each of its forms
  - GET,HEAD $REGISTRY/**/*.msgpack.zst  # its shards
  - GET,HEAD $REGISTRY/**/channeldata.json
  - GET,HEAD $REGISTRY/**/notices.json
  - GET,HEAD $REGISTRY/**/*.conda
  - GET,HEAD $REGISTRY/**/*.tar.bz2
tests:
  - {request: "GET $REGISTRY/conda-forge/linux-64/repodata.json.zst", expect: allow}
  - {request: "GET $REGISTRY/noarch/six-1.16.0-pyh6c4a22f_0.tar.bz2", expect: allow}
  - {request: "PUT $REGISTRY/noarch/app-1-0.conda", expect: deny}
  - {request: "GET $REGISTRY/api/user", expect: deny}
