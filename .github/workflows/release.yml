name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  version:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - name: The tag is the version in the header
        run: grep -Fx "#define QW_VERSION \"${GITHUB_REF_NAME#v}\"" include/quickwood.h

  tests:
    needs: version
    uses: ./.github/workflows/tests.yml

  # Publishes the very files that the tests examined.
  publish:
    needs: tests
    runs-on: ubuntu-24.04
    environment:
      name: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: dist
          path: dist/
      - uses: pypa/gh-action-pypi-publish@release/v1

  # The same for R, on the branch from which remotes and pak install.
  publish-r:
    needs: publish
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v7
        with:
          name: r-package
      - run: python3 tools/publish_r_package.py quickwood_*.tar.gz origin

  # The manual describes the release that can be installed.
  publish-manual:
    needs: publish
    runs-on: ubuntu-24.04
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    permissions:
      contents: read
      id-token: write
      pages: write
    steps:
      - uses: actions/checkout@v6
      - id: pages
        uses: actions/configure-pages@v6
      - run: make site
        env:
          QUICKWOOD_REPOSITORY: ${{ github.server_url }}/${{ github.repository }}
          QUICKWOOD_SITE: ${{ steps.pages.outputs.base_url }}
      - uses: actions/upload-pages-artifact@v4
        with:
          path: build/site
      - id: deployment
        uses: actions/deploy-pages@v5
