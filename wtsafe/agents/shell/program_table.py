"""Package managers, formatters, generators and archivers: when each one writes, and where.

To teach the hook another program, add a row to `PROGRAMS`. Each field holds words, separated by spaces.
"""

from typing import NamedTuple

NO_VERB = "-"  # among a row's verbs: the program run with none


class Use(NamedTuple):
    """One way in which a program writes. Unless its words say otherwise, it writes in its current folder."""

    verbs: str = ""  # it needs one of these as its first operands; `mod:tidy` is two
    needs: str = ""  # it needs one of these options
    unless: str = ""  # with one of these options, it writes nothing there
    folder: str = ""  # options that change its current folder
    output: str = ""  # options that name what it writes
    operands: slice | None = None  # the operands after the verb that name what it writes
    valued: str = ""  # its other options that take a value


ALL, _FIRST, _LAST = slice(None), slice(1), slice(-1, None)

NODE_FOLDER = "--prefix -C --dir --cwd"
NODE_VALUED = "--workspace --filter -F --registry --loglevel --cache"
_NODE = Use(
    verbs="install i in ci clean-install add remove rm r un uninstall update up upgrade dedupe prune "
    "upgrade-interactive rebuild link unlink init import patch-commit shrinkwrap workspaces:focus "
    "pkg:set pkg:delete pkg:fix audit:fix "
    "set:version version:patch version:minor version:major version:prerelease version:NUMBER",
    unless="-g --global --location -h",
    folder=NODE_FOLDER,
    valued=NODE_VALUED,
)
_NODE_CREATE = Use("create", folder=NODE_FOLDER, operands=slice(1, 2), valued="--template")
_NODE_PACK = Use("pack", folder=NODE_FOLDER, output="--pack-destination --out")
_PIP_VALUED = "-r --requirement -e --editable -c -i --index-url"
_PYTHON_FOLDER = "-C --directory --project -P -p"
_CHECKS = "--check --diff"
_CONFIG = "--config -c --ignore-path --ext --exclude --ignore-pattern"
_IN_PLACE = Use(needs="-i --in-place", operands=ALL)
_GO_STYLE = Use(needs="-w", operands=ALL, valued="-i -r -local")
_SNAPSHOTS = Use(needs="-u --update --updateSnapshot --update-snapshots --snapshot-update", folder="--root")
_REPORTS = "--junitxml --junit-xml --outputFile"
_COMPRESSOR = Use(unless="-c --stdout -l --list -t --test", operands=ALL, output="-o")

PROGRAMS: dict[str, tuple[Use, ...]] = {
    # Package managers
    "npm": (_NODE._replace(valued=f"{NODE_VALUED} -w"), _NODE_CREATE, _NODE_PACK),
    "pnpm": (_NODE, _NODE_CREATE, _NODE_PACK),
    "bun": (_NODE, _NODE_CREATE),
    "yarn": (_NODE._replace(verbs=f"{_NODE.verbs} {NO_VERB}", unless="-v -h"), _NODE_CREATE, _NODE_PACK),
    "npm-check-updates ncu": (Use(needs="-u --upgrade", folder="--cwd"),),
    "corepack": (Use("use up"),),
    "lerna": (Use("add bootstrap clean version publish"),),
    "patch-package lint-staged sort-package-json standard-version release-it": (Use(unless="--check"),),
    "hatch flit maturin": (Use("build develop fmt version:patch version:minor version:major version:NUMBER"),),
    "setup.py": (Use("build build_ext develop install sdist bdist_wheel egg_info"),),
    "build": (Use(output="-o --outdir"),),  # python -m build
    "pip-sync bumpversion bump2version": (Use(),),
    "uv": (
        Use("add remove sync lock version:NUMBER", unless="--check --script", folder="--directory --project"),
        Use("format python:pin", unless=f"{_CHECKS} --global", folder="--directory --project"),
        Use("version", needs="--bump", folder="--directory --project"),
        Use("venv init", folder="--directory --project", operands=_FIRST, valued="-p --python --name"),
        Use("build", folder="--directory --project", output="-o --out-dir"),
        Use("export pip:compile", needs="-o --output-file", output="-o --output-file"),
        Use(
            "pip:install pip:uninstall pip:sync",
            unless="--system",
            folder="--directory",
            output="--target --prefix",
        ),
    ),
    "pip pip3": (
        Use("install", needs="-e --editable -r --requirement -t --target", unless="--user",
            output="-t --target --prefix", valued=_PIP_VALUED),
        Use("download wheel", output="-d --dest -w --wheel-dir", valued=_PIP_VALUED),
        Use("install:.", unless="-t --target --prefix"),  # it builds in the folder
    ),
    "pip-compile": (Use(output="-o --output-file"),),
    "poetry pdm pipenv rye pixi": (
        Use("add remove install uninstall update lock sync init build version:patch version:minor "
            "version:major version:NUMBER", unless="--check", folder=_PYTHON_FOLDER),
        Use("export", needs="-o --output", output="-o --output"),
    ),
    "venv virtualenv": (Use(operands=ALL, valued="-p --python --prompt"),),
    "cargo": (
        Use("add remove rm update fmt fix clean generate-lockfile vendor upgrade set-version sort "
            "insta:accept insta:review sqlx:prepare", unless="--check",
            folder="-C", output="--manifest-path", valued="--target-dir"),
        Use("build b doc", folder="-C", output="--target-dir --manifest-path"),
        Use("init new", operands=_FIRST, valued="--name --edition --vcs"),
        Use(needs="--fix --accept", output="--manifest-path", valued="--target-dir"),
    ),
    "go": (
        Use("get generate fmt fix mod:tidy mod:init mod:edit mod:vendor work:init work:use work:sync",
            unless="-n -diff -json -print", folder="-C"),
        Use("test", needs="-update", folder="-C"),
        Use("build", needs="-o", folder="-C", output="-o"),
    ),
    "bundle": (Use(f"install add remove update lock {NO_VERB}", unless="-v"),),
    "composer": (Use("install require remove update dump-autoload", folder="-d --working-dir"),),
    "deno": (Use("add remove fmt install init", unless="--check -g --global"), Use(needs="--fix --update")),
    "dotnet": (Use("add remove format restore new build", unless="--verify-no-changes", output="-o --output"),),
    "mix": (Use("format deps.get deps.update", unless="--check-formatted"),),
    "conda mamba micromamba": (
        Use("create install remove update env:create env:update env:remove", needs="-p --prefix",
            output="-p --prefix"),
    ),
    "gem": (Use("install", needs="-i --install-dir", output="-i --install-dir"),),
    "swift": (Use("build package:update package:resolve", folder="--package-path"),),
    "helm": (Use("dependency:update dependency:build dep:update dep:up", operands=_FIRST),),
    "pod": (Use("install update"),),
    "dart flutter": (Use("format pub:get pub:add pub:remove pub:upgrade"),),
    # Formatters and linters that fix
    "prettier": (Use(needs="--write -w", operands=ALL, valued=f"{_CONFIG} --log-level --parser --plugin"),),
    "eslint oxlint stylelint markdownlint markdownlint-cli2 standard xo": (
        Use(needs="--fix", operands=ALL, valued=f"{_CONFIG} --rule --max-warnings -f --format "
            "--rulesdir --cache-location --resolve-plugins-relative-to"),
        Use(needs="--init"),
    ),
    "biome": (Use("format check lint", needs="--write --fix --apply --apply-unsafe", operands=ALL),),
    "dprint taplo sqlfluff php-cs-fixer zig": (Use("fmt format fix", unless=_CHECKS, operands=ALL),),
    "black isort rustfmt stylua mdformat pyupgrade swiftformat scalafmt nixfmt phpcbf": (
        Use(unless=f"{_CHECKS} --check-only --lint --test -c --code stdout", operands=ALL,
            valued="-l --line-length --config --profile --exclude -t --target-version --edition"),
    ),
    "ruff": (
        Use("format", unless=_CHECKS, operands=ALL, valued="--config --line-length --exclude"),
        Use("check", needs="--fix --fix-only --add-noqa", unless="--diff", operands=ALL,
            valued="--config --select --ignore --extend-select --exclude"),
    ),
    "autopep8 autoflake yapf clang-format docformatter google-java-format swift-format": (_IN_PLACE,),
    "gofmt goimports gofumpt golines shfmt codespell typos 2to3": (_GO_STYLE,),
    "gci": (Use("write", operands=ALL, valued="-s --section"),),
    "doctoc nbstripout pyclean optipng oxipng jpegoptim": (Use(unless="--verify", operands=ALL),),
    "fastmod": (Use(output="-d --dir"),),
    "ktlint": (Use(needs="-F --format", operands=ALL),),
    "golangci-lint": (Use("run", needs="--fix"), Use("fmt", unless="--diff")),
    "rubocop": (Use(needs="-a -A --autocorrect --autocorrect-all --auto-correct", operands=ALL),),
    "terraform tofu": (Use("fmt init", unless="-check", folder="-chdir"),),
    "pre-commit": (Use("run autoupdate"),),
    "dos2unix unix2dos": (Use(unless="-i --info", operands=ALL),),
    "yq": (Use(needs="-i --inplace", operands=_LAST),),
    "ed ex": (Use(operands=_LAST, valued="-c -p"),),
    "vi vim nvim": (Use(needs="-c -s -e", operands=_LAST, valued="-c -u"),),
    "json.tool": (Use(operands=slice(1, 2), valued="--indent"),),
    "sd": (Use(unless="-p --preview", operands=slice(2, None)),),
    "rename": (Use(unless="-n", operands=_LAST),),
    "ast-grep sg": (Use(needs="-U --update-all"),),
    "jscodeshift": (Use(unless="-d --dry", operands=ALL, valued="-t --transform"),),
    # Generators and builds
    "tsc": (
        Use(unless="--noEmit -v -h --showConfig --listFilesOnly", output="--outDir --outFile -p --project"),
    ),
    "vite next": (Use("build", output="--outDir", operands=_FIRST, valued="-m --mode -c --config --base"),),
    "nuxt astro ng parcel mkdocs": (
        Use("build generate g add update", output="--outDir --dist-dir -d --site-dir"),
    ),
    "webpack tsup": (Use(output="--output-path -o --out-dir -d"),),
    "babel swc rollup": (
        Use(needs="-o --out-file --file -d --out-dir --dir", output="-o --out-file --file -d --out-dir --dir"),
    ),
    "esbuild tailwindcss openapi-typescript openapi-generator-cli pandoc gcc cc g++ clang "
    "postcss terser uglifyjs svgo jsdoc rustc iconv": (
        Use(needs="-o --outfile --outdir --out-dir --out-file --output",
            output="-o --outfile --outdir --out-dir --out-file --output"),
    ),
    "protoc": tuple(
        Use(needs=f"--{language}_out", output=f"--{language}_out")
        for language in ("python", "go", "grpc_python", "go-grpc", "js", "ts", "es", "java", "cpp")
    ),
    "prisma drizzle-kit buf sqlc": (Use("generate format init migrate:dev db:pull", output="--schema -o"),),
    "create-next-app create-vite create-react-app create-vue": (Use(operands=_FIRST, valued="--template -e"),),
    "cookiecutter typedoc": (Use(output="-o --output-dir --out"),),
    "sass lessc sphinx-build": (Use(operands=slice(1, 2), valued="-b -M -c -D -j -I --style"),),
    "convert magick ffmpeg": (Use(unless="-version -h", operands=_LAST, valued="-i"),),
    "ssh-keygen": (Use(needs="-t", output="-f", unless="-l", operands=_FIRST, valued="-t -C -N -b"),),
    "swag msw templ wire gqlgen cap expo svelte-kit lingui nest": (
        Use("init generate gen g sync prebuild extract", output="-o --output"),
    ),
    "stubgen": (Use(output="-o --output"),),
    "graphql-codegen orval kubb mockery sdks stringer autoreconf": (Use(unless="--check"),),
    "sqlx diesel goose dbmate flask": (
        Use("migrate:add migration:generate prepare create new db:migrate db:init db:revision", unless="--check"),
    ),
    "cz towncrier copier cruft pybabel": (Use("bump changelog build create update extract compile", unless="--draft"),),
    "coverage": (Use("html xml json lcov", output="-d --directory -o"),),
    "degit": (Use(operands=slice(1, 2)),),
    "pg_dump": (Use(needs="-f --file", output="-f --file"),),
    "alembic": (Use("revision init"),),
    "manage.py django-admin": (Use("makemigrations startapp collectstatic", unless="--check"),),
    "rails": (Use("generate g destroy"),),
    "changeset shadcn storybook": (Use("add init version"),),
    "playwright": (Use("init"), _SNAPSHOTS),
    "hugo jekyll": (Use(f"new build {NO_VERB}", output="-d --destination"),),
    "jest vitest pytest": (_SNAPSHOTS, Use(needs=_REPORTS, output=_REPORTS)),
    "cmake": (Use(needs="-B --build", output="-B --build"),),
    # Archivers and downloads
    "unzip": (Use(unless="-l -p -t -v -Z -c", output="-d"),),
    "zip": (Use(unless="-sf", operands=_FIRST, valued="-x -i"),),
    "unrar": (Use("x e", operands=slice(1, 2)),),
    "jar": (Use("xf xvf"),),
    "split csplit": (Use(operands=slice(1, 2), valued="-l -b -n -a"),),
    "7z 7za": (Use("x e", output="-o"), Use("a", operands=_FIRST)),
    "gzip pigz gunzip bzip2 bunzip2 xz unxz zstd unzstd": (_COMPRESSOR,),
    "cpio": (Use(needs="-i --extract", unless="-t", folder="-D"), Use(needs="-p", operands=_LAST)),
    "zipfile tarfile": (Use(needs="-e", operands=slice(1, 2)), Use(needs="-c", operands=_FIRST)),
    "wget": (Use(unless="--spider", output="-O --output-document -P --directory-prefix"),),
    "scp ditto": (Use(operands=_LAST, valued="-i -P -o -F"),),
    "docker podman kubectl": (Use("cp", operands=_LAST),),
    "aws gsutil rclone": (Use("s3:cp s3:sync cp copy sync", operands=_LAST, valued="--profile --region"),),
    "gh": (Use("run:download release:download", output="-D --dir -O --output"),
           Use("repo:clone", operands=slice(1, 2))),
    "sort": (Use(needs="-o --output", output="-o --output", valued="-k -t"),),
    "rimraf trash del-cli mogrify": (Use(operands=ALL),),
}  # fmt: skip
