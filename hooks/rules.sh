# shellcheck shell=sh
# wtsafe guard, version 1
#
# What the hooks beside this file share. Sourcing it ends the hook, with success, unless this is the
# shared checkout or the protected branch. Nothing here needs to write, and nothing starts Python.

hook=${0##*/}
state=${0%/*}/..
protected='' upstream='' shared_admin=''

[ -r "$state/policy" ] || exit 0
while IFS= read -r line; do
	case $line in
	protected=*) protected=${line#*=} ;;
	upstream=*) upstream=${line#*=} ;;
	shared_admin=*) shared_admin=${line#*=} ;;
	esac
done <"$state/policy"
[ -n "$protected" ] || exit 0

git_dir=$(git rev-parse --absolute-git-dir) || exit 0
shared=false
if [ -f "$git_dir/commondir" ]; then
	[ "${git_dir##*/}" != "$shared_admin" ] || shared=true
elif [ -z "$shared_admin" ]; then
	shared=true
fi

# `wtsafe guard status` asks whether git gets this far. Failing keeps anyone else's hook from running.
if [ -n "${WTSAFE_GUARD_PROBE:-}" ]; then
	echo "wtsafe: $hook probed, shared=$shared" >&2
	exit 1
fi

branch=$(git symbolic-ref -q HEAD)
branch=${branch#refs/heads/}
# On a disk that ignores case, `Main` is the file of `main`. Every sh has -ef.
# shellcheck disable=SC3013
if [ "$state/../refs/heads/$branch" -ef "$state/../refs/heads/$protected" ]; then branch=$protected; fi
# A rebase may name the branch that it rewrites.
subject=$branch
[ "$hook" != pre-rebase ] || subject=${2:-$branch}
$shared || [ "${subject#refs/heads/}" = "$protected" ] || exit 0

say() {
	printf '%s\n' "$@" >&2
}

# One word of a command that someone will paste.
quoted() {
	case $1 in
	*[!A-Za-z0-9_./-]*) printf "'%s'" "$(printf '%s\n' "$1" | LC_ALL=C sed "s/'/'\\\\''/g")" ;;
	*) printf '%s' "$1" ;;
	esac
}

json() {
	printf '%.4000s\n' "$(printf '%s' "$1" | LC_ALL=C tr '\001-\037' '[ *]')" | LC_ALL=C sed 's/[\\"]/\\&/g'
}

commit_of() {
	git rev-parse -q --verify --end-of-options "$1^{commit}" 2>/dev/null
}

# log EVENT ACTION [REASON]. It fails where the git folder can't be written.
log() {
	record=$(printf '{"v": 1, "time": "%s", "event": "%s", "action": "%s", "reason": "%s", "user": "%s", "owner": "%s", "path": "%s", "branch": "%s", "tip": "%s"}' \
		"$(date -u +%Y-%m-%dT%H:%M:%SZ)" "$1" "$2" "$(json "${3:-}")" "$(json "$(id -un 2>/dev/null)")" \
		"$(json "${WTSAFE_OWNER:-}")" "$(json "$PWD")" "$(json "$branch")" "$(commit_of "refs/heads/$protected")")
	# A line that a full disk cut short must not swallow this one.
	torn=$(tail -c 1 "$state/events.jsonl")
	printf '%b%s\n' "${torn:+\\n}" "$record" >>"$state/events.jsonl"
}

# Ends the hook, with success, if a person has overridden the guard.
pass_if_overridden() {
	[ "${WTSAFE_ALLOW_SHARED_COMMIT:-}" = 1 ] || return 0
	# prepare-commit-msg follows pre-commit, and `wtsafe override` has logged its own use.
	[ "$hook" != pre-commit ] || exit 0
	[ "${WTSAFE_OVERRIDE_LOGGED:-}" != "$(CDPATH='' cd -P -- "$state" && pwd)" ] || exit 0
	log override "$1" "${WTSAFE_OVERRIDE_REASON:-}" 2>/dev/null ||
		say "wtsafe: warning: this override could not be logged."
	exit 0
}

rebasing() {
	[ -f "$git_dir/rebase-merge/head-name" ] || [ -f "$git_dir/rebase-apply/rebasing" ]
}

# The policy's upstream may be older than the remote, so git's own is asked too.
upstream_tips() {
	[ -z "$upstream" ] || commit_of "$upstream"
	commit_of "$protected@{upstream}"
	# A bare clone has no remote-tracking branches, and a fork pulls from a second remote.
	[ ! -r "$git_dir/FETCH_HEAD" ] || while IFS= read -r line; do
		case $line in
		*" of .") ;;
		*"		branch '$protected' of "*) printf '%s\n' "${line%%	*}" ;;
		esac
	done <"$git_dir/FETCH_HEAD"
}

from_upstream() {
	for tip in $(upstream_tips); do
		! git merge-base --is-ancestor "$1" "$tip" 2>/dev/null || return 0
	done
	return 1
}

merging_upstream() {
	[ -s "$git_dir/MERGE_HEAD" ] || return 1
	while read -r merged; do
		from_upstream "$merged" </dev/null || return 1
	done <"$git_dir/MERGE_HEAD"
}

first_commit() {
	[ -z "$(git for-each-ref --count=1 refs/heads)" ] && ! commit_of HEAD >/dev/null
}

# refuse ACTION [COMMAND that clears what git has already done [WHAT IT IS FOR]]
# shellcheck disable=SC2016
refuse() {
	pass_if_overridden "$1"
	log guard_refused "$1" 2>/dev/null
	if $shared; then
		say "wtsafe: $1 refused: $PWD is the shared checkout, and other agents depend on it."
	else
		say "wtsafe: $1 refused: $protected is the protected branch, and other agents depend on it."
	fi
	[ -z "${2:-}" ] || say "${3:-Clear what the $1 left behind}:  $2"
	if ! $shared; then
		say 'Work on a branch of your own:  git switch -c my-branch'
	elif [ "$1" = commit ]; then
		say 'Move your changes to a tree of your own:  WT=$(wtsafe create my-branch --carry) && cd "$WT"'
	else
		say 'Do it in a tree of your own:  WT=$(wtsafe create my-branch) && cd "$WT"'
	fi
	exit 1
}

# A rebase of the protected branch onto something other than its upstream. pre-rebase doesn't see
# `--no-verify` or `--onto`, but the branch moves only at the end, so a refused commit still stops it.
stray_rebase() {
	[ "$(cat "$git_dir/rebase-merge/head-name" 2>/dev/null)" = "refs/heads/$protected" ] || return 1
	! from_upstream "$(cat "$git_dir/rebase-merge/onto")" || return 1
	# What a pull fetched may be forgotten by the time that its conflicts are resolved.
	case $(git reflog -1 --no-show-signature --grep-reflog=' (start): ' --format=%gs) in pull*) return 1 ;; esac
	# One that began with an override goes on without it.
	! grep -qs "\"event\": \"override\", .*\"tip\": \"$(commit_of "refs/heads/$protected")\"" "$state/events.jsonl"
}

check_commit() {
	if stray_rebase; then
		refuse rebase 'git rebase --abort'
	elif rebasing || merging_upstream || first_commit; then
		exit 0
	elif [ -f "$git_dir/MERGE_HEAD" ]; then
		refuse merge 'git merge --abort'
	elif commit_of CHERRY_PICK_HEAD >/dev/null; then
		refuse cherry-pick 'git cherry-pick --abort'
	elif commit_of REVERT_HEAD >/dev/null; then
		refuse revert 'git revert --abort'
	elif grep -Eq '^(Revert|Reapply) "|^This reverts commit ' "$git_dir/MERGE_MSG" 2>/dev/null; then
		refuse revert 'git reset --merge'
	fi
	refuse commit
}
