# Tests every change, and publishes the main branch.
# Publishing needs "GitHub Actions" chosen as the source under Settings, Pages.
name: Book

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

env:
  FAIRTWIN_REPOSITORY: ${{ github.server_url }}/${{ github.repository }}

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Execute the chapters, build the site and test both
        run: .ci/run
      - name: Print the book
        run: make pdf && cp _build/fairtwin.pdf _build/html/
      - uses: actions/upload-pages-artifact@v4
        with:
          path: _build/html

  # Apart from the tests, so that another site's outage does not hold back the book.
  links:
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make links

  publish:
    if: github.ref == 'refs/heads/main' && github.event_name != 'pull_request'
    needs: test
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      contents: write
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v4
      - uses: actions/download-artifact@v4
        with:
          name: github-pages
      - name: Put the notebooks on a branch of their own, from which Colab opens them
        env:
          TOKEN: ${{ github.token }}
        run: |
          tar -xf artifact.tar && cd _sources/book/chapters
          git init -q && git add .
          git -c user.name=fairtwin -c user.email= commit -qm "Notebooks of $GITHUB_SHA"
          git push -f "https://x-access-token:$TOKEN@${FAIRTWIN_REPOSITORY#https://}" HEAD:refs/heads/notebooks
