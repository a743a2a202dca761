"""A project with many dependencies, and the npm registry that has them."""
import json

from lab.registries import serve_npm

NPM = "npm.example.com"
NPM_PACKAGES = ["@acme/scoped"] + [f"part{number}" for number in range(100)]


def set_up_npm_project(lab):
    """Gives the registry's folder."""
    lab.write("package.json", json.dumps({"name": "app", "version": "1.0.0",
                                          "dependencies": dict.fromkeys(NPM_PACKAGES, "1")}))
    return serve_npm(lab, NPM, ["npm", *NPM_PACKAGES])
