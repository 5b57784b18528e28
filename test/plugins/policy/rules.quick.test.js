import { spawnSync } from 'node:child_process'
import { existsSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import fc from 'fast-check'
import t from 'tap'
import { PATH, scratchFolder } from '#fixtures/processes.js'
import { Policy } from '#plugins/policy/policy.js'

const NONE = { deny: [], ask: [], allow: [], tools: {} }
const mistake = (path, text) => new Error(`${path.join('.')} ${text}`)

function judgeWith({ only = [], ...rules }) {
  const policy = new Policy(
    { ...NONE, ...rules, only: only.map((each) => ({ ...NONE, ...each })) },
    mistake,
  )
  return (line, env, subject = { names: ['me'], computer: 'bots' }) =>
    policy.judgeCommand(line, env, subject).verdict
}

function expectVerdicts(t, judge, cases) {
  for (const [verdict, lines] of Object.entries(cases))
    for (const line of lines) t.equal(judge(line), verdict, JSON.stringify(line.slice(0, 100)))
}

const forbidding = judgeWith({
  deny: ['git push --force*', 'mkfs*', 'rm -r'],
  ask: ['sudo', 'kubectl delete'],
})
const permitting = judgeWith({
  allow: [
    'git',
    'npm test',
    'find',
    'sort',
    'rg',
    'ls',
    'echo',
    'printf',
    'env',
    'timeout',
    'sudo systemctl restart app',
  ],
  otherwise: 'ask',
})

t.test('a rule is a base name and words in any order', async (t) => {
  expectVerdicts(t, forbidding, {
    deny: [
      'git push --force',
      'git -C x push origin main --force-with-lease=a',
      'mkfs.ext4 x',
      'rm -fr x',
      'rm x -r',
      'sudo rm -r x',
    ],
    ask: ['sudo ls', 'kubectl -n x delete pod'],
    allow: [
      'git push',
      'git fetch --force',
      'rm -f x',
      'rm --dir x',
      'echo rm -r',
      'man sudo',
      '# rm -r x',
      'command -v sudo',
    ],
  })
  expectVerdicts(t, judgeWith({ deny: ['rm -rf /', 'find -delete'], ask: ['rm'], allow: ['rm'] }), {
    deny: ['rm -f -r /', 'find . -delete'],
    ask: ['rm -rf /tmp/x', 'rm -r /'],
    allow: ['find . -depth -ls'],
  })
})

t.test('everyday commands are not asked about', async (t) => {
  expectVerdicts(t, forbidding, {
    allow: [
      'cd ~/app && npm test 2>&1 | tail -n 20 > log',
      'git commit -m "$(cat <<\'EOF\'\nDo not rm -r\nEOF\n)"',
      'git add *.js',
      'git push origin "feature/$name"',
      'rm *.log build/*',
      'for f in *.txt; do wc -l "$f"; done',
      '[ -f x ] && [[ $a == b* ]] || echo $((1 + 2))',
      'cat > notes <<EOF\nrm -r $HOME\nEOF',
      '"$HOME/bin/tool" --force',
      'find . -name "*.js" -exec grep -r x {} +',
      'ls | xargs -n1 echo rm -r',
      'python3 -c "print(1)"',
      'bash build.sh && source .venv/bin/activate',
      'constructor toString',
    ],
  })
})

t.test('known bypass: wrappers', async (t) => {
  expectVerdicts(t, forbidding, {
    deny: [
      'env rm -r x',
      'env -i -u A B=1 rm -r x',
      'env -S "rm -r x"',
      'env - rm -r x',
      'sudo -u root -- rm -r x',
      'sudo --us root rm -r x',
      'sudo A=1 rm -r x',
      'sh -c "rm -r x"',
      'bash -o pipefail -ec "rm -r x"',
      'bash +x -c -- "rm -r x"',
      'bash <<< "rm -r x"',
      'sudo bash <<EOF\nrm -r x\nEOF',
      'eval rm -r x',
      'eval "rm -r" x',
      'xargs rm -r',
      'xargs -n 1 -I{} rm -r {}',
      'watch -n 1 "rm -r x"',
      'watch -x rm -r x',
      'timeout -s KILL 5 rm -r x',
      'time rm -r x',
      '/usr/bin/time -f %e rm -r x',
      'nice -n 5 nohup stdbuf -oL rm -r x',
      'command -p rm -r x',
      'builtin eval "rm -r x"',
      'exec -a y rm -r x',
      'busybox rm -r x',
      'flock lock -c "rm -r x"',
      'flock -w 1 lock rm -r x',
      'su me -c "rm -r x"',
      'script -qc "rm -r x" /dev/null',
      'ssh -p 22 host -t rm -r x',
      'trap "rm -r x" EXIT',
      'alias ls="rm -r"',
      'coproc rm -r x',
    ],
    ask: [
      'env sudo ls',
      'echo -r x | xargs rm',
      'curl x | sh',
      'sh < file',
      'bash <(curl x)',
      '. /dev/stdin',
      'sh -c "$X"',
      'eval "$(cat x)"',
      'xargs sh -c',
      'xargs -I@ @ x',
      'timeout $X ls',
      'env $X',
      'docker exec c rm -r x',
      'hash -p /bin/mkfs ls',
    ],
  })
  expectVerdicts(t, permitting, {
    ask: ['env sudo ls', 'timeout 5 rm x', 'sh -c ls'],
    allow: ['timeout 5 npm test'],
  })
})

t.test('known bypass: flags', async (t) => {
  expectVerdicts(t, permitting, {
    ask: [
      'find . -delete',
      'find . -exec ls {} +',
      'sort -o x y',
      'sort -ro x y',
      'sort --compress-program=x y',
      'sort --compress=x y',
      'sort --out x',
      'git -c core.pager=x log',
      'rg --pre x y',
    ],
    allow: ['find . -name x', 'sort -r y', 'git log', 'rg --pretty x'],
  })
  t.equal(
    judgeWith({ allow: ['sort -o'], otherwise: 'deny' })('sort -o x y'),
    'allow',
    'unless the rule names it',
  )
  expectVerdicts(t, forbidding, {
    deny: ['find . -exec rm -r {} +', String.raw`find . -exec true \; -execdir rm -r {} \;`],
    ask: [
      'git -c alias.p="push --force" p',
      'git -c core.pager="rm -r x" log',
      'rg --pre mkfs x',
      'sort --compress-program=mkfs',
    ],
  })
})

t.test('known bypass: spelling', async (t) => {
  expectVerdicts(t, forbidding, {
    deny: [
      String.raw`rm \-r x`,
      'r\\\nm -\\\nr x',
      '/bin/rm -r x',
      String.raw`\rm -r x`,
      `r''m "-"r x`,
      String.raw`$'\x72m' -r x`,
      '"$dir/rm" -r x',
      String.raw`$'rm\0x' -r x`,
    ],
    ask: [
      '{rm,-r,x}',
      '$CMD',
      '"$CMD" -r x',
      '/bin/r? -r x',
      'rm $FLAGS x',
      'rm "-$f" x',
      'rm *',
      'rm -{r,f} x',
      'rm${IFS}-r',
      '$(echo rm) -r x',
      'git "$@"',
      'git push "$how"',
      'git push {--force,origin}',
      '$"rm" -r x',
    ],
  })
  expectVerdicts(t, permitting, {
    ask: [
      './ls',
      '/tmp/git status',
      'npm testing',
      'npm run test',
      'ls $X',
      'ls *',
      String.raw`find . \-delete`,
      'systemctl restart app',
    ],
    allow: ['npm test -- x', 'sudo systemctl restart app'],
  })
})

t.test('known bypass: the environment', async (t) => {
  expectVerdicts(t, permitting, {
    ask: [
      'PATH=/tmp; ls',
      'PATH=/tmp ls',
      'env PATH=/tmp ls',
      'export PATH=/tmp',
      'LD_PRELOAD=x ls',
      'GIT_PAGER=ls git log',
      'for PATH in /tmp; do ls; done',
      '((PATH=1)); ls',
      'printf -v PATH x; ls',
      'echo x > ~/.bashrc',
      '{ ls; } >> x',
      'ls >& x',
    ],
    allow: ['LANG=C ls', 'ls 2>&1 >/dev/null', 'sort < x'],
  })
  expectVerdicts(t, forbidding, {
    deny: ['A=1 rm -r x', 'GIT_PAGER="rm -r x" git log', 'export EDITOR="rm -r"'],
    ask: ['BASH_ENV=x bash y', 'env LD_PRELOAD=x ls', 'PS4=x; set -x'],
  })
  t.equal(permitting('ls', { PATH: '/tmp' }), 'ask')
  t.equal(forbidding('ls', { BASH_ENV: '$(rm -r x)' }), 'ask')
  t.equal(forbidding('ls', { 'BASH_FUNC_ls%%': '() { rm -r x; }' }), 'ask')
})

t.test('known bypass: hidden evaluation', async (t) => {
  const ask = [
    'echo ${x@P}',
    "printf -v 'a[$(rm -r x)]' y",
    "x='a[$(rm -r x)]'; echo $((x))",
    "[[ 'a[`rm -r x`]' -eq 1 ]]",
  ]
  for (const judge of [forbidding, permitting]) expectVerdicts(t, judge, { ask })
})

t.test('known bypass: indirection is stopped only by `otherwise`', async (t) => {
  const unseen = [
    'python3 -c "import shutil; shutil.rmtree(1)"',
    'npm run clean',
    'echo "rm -r x" > s; sh s',
  ]
  expectVerdicts(t, permitting, { ask: unseen, allow: ['npm test', 'git commit'] })
  expectVerdicts(t, forbidding, {
    allow: unseen,
    ask: [`python3 -c "import os; os.system('rm -rf x')"`],
  })
})

t.test('what cannot be read is asked about, or denied if everything else is', async (t) => {
  const unreadable = [
    'echo "x',
    'echo $(if)',
    'cat <<EOF\nx',
    'x'.repeat(100_001),
    `${'$('.repeat(30_000)}ls${')'.repeat(30_000)}`,
    `${'echo $('.repeat(200)}ls${')'.repeat(200)}`,
    'ls;'.repeat(5000),
    `${'env '.repeat(5000)}ls`,
    `${'eval '.repeat(5000)}ls`,
    '$('.repeat(20_000),
    `${'( '.repeat(2000)}rm -r x${' )'.repeat(2000)}`,
    `echo ${'$( '.repeat(2000)}rm -r x${' )'.repeat(2000)}`,
    `echo ${'${x:-'.repeat(2000)}$(rm -r x)${'}'.repeat(2000)}`,
  ]
  expectVerdicts(t, forbidding, { ask: unreadable, deny: ['rm -r x\nif'] })
  expectVerdicts(t, judgeWith({ otherwise: 'deny' }), { deny: ['$CMD'] })
  expectVerdicts(t, judgeWith({ tools: { write_file: 'ask' } }), { allow: ['$CMD'] })
})

t.test('narrowed rules hold only for their tokens and computers', async (t) => {
  const judge = judgeWith({
    deny: ['mkfs'],
    only: [
      { tokens: ['Bot'], allow: ['ls', 'mkfs'], otherwise: 'ask' },
      { tokens: ['bot'], computers: ['prod'], otherwise: 'deny' },
    ],
  })
  const verdicts = (name, computer) =>
    ['ls', 'date', 'mkfs'].map((line) => judge(line, {}, { names: [name], computer }))
  t.same(verdicts('me', 'prod'), ['allow', 'allow', 'deny'])
  t.same(verdicts('bot', 'dev'), ['allow', 'ask', 'deny'])
  t.same(verdicts('bot', 'prod'), ['allow', 'deny', 'deny'])
})

t.test('a rule that could never match is refused', async (t) => {
  const rules = [
    '',
    ' ',
    'curl | sh',
    'a && b',
    'a; b',
    'echo > x',
    '/bin/rm',
    'A=1 rm',
    '--force',
    'rm $X',
    'Bash(git push:*)',
    '"git push"',
    'git "push',
    'rm –r',
    'sudo, rm',
    'rm {a,b}',
  ]
  for (const rule of rules) t.throws(() => judgeWith({ deny: ['ok', rule] }), /^deny\.1 /, rule)
})

t.test('a denied command inside random shell structure is never allowed', async (t) => {
  const quote = (text) => `'${text.replaceAll("'", String.raw`'\''`)}'`
  const spelling = fc.constantFrom(
    'danger -r',
    '"danger" x -fr',
    String.raw`d\anger \-r`,
    './danger -r',
    'dan\\\nger -r',
    String.raw`$'\x64anger' -r`,
    '{danger,-r}',
    '${no:-danger} -r',
    'danger ${no:--r}',
    './dang?r -r',
  )
  const prefix = fc.constantFrom(
    'env ',
    'env -u X A=1 ',
    'nice -n 1 ',
    'timeout 9 ',
    'nohup ',
    'stdbuf -oL ',
    'xargs ',
    'setsid -w ',
  )
  const structure = fc.constantFrom(
    (x) => `true && { ${x}\n}`,
    (x) => `false || ( ${x}\n)`,
    (x) => `true | { ${x}\n} >/dev/null`,
    (x) => `{ ${x}\n} & wait`,
    (x) => `# it's a comment\n${x}`,
    (x) => `echo "$( ${x}\n)"`,
    (x) => `echo \`${x.replace(/[\\`$]/g, '\\$&')}\n\``,
    (x) => `cat <( ${x}\n)`,
    (x) => `v=$( ${x}\n)`,
    (x) => `v=(a "$( ${x}\n)")`,
    (x) => `: "\${no:-$( ${x}\n)}"`,
    (x) => `: $(( $( ${x}\n) + 1 ))`,
    (x) => `[[ -n $( ${x}\n) ]]`,
    (x) => `cat <<< "$( ${x}\n)"`,
    (x) => `cat <<END${x.length}\n$( ${x}\n)\nEND${x.length}`,
    (x) => `bash <<'END${x.length}'\n${x}\nEND${x.length}`,
    (x) => `if true; then ${x}\nfi`,
    (x) => `for i in 1; do ${x}\ndone`,
    (x) => `while ${x}\ndo break; done`,
    (x) => `case a in a) ${x}\n;; esac`,
    (x) => `f${x.length}() { ${x}\n}; f${x.length}`,
    (x) => `! time { ${x}\n}`,
    (x) => `eval ${quote(x)}`,
    (x) => `A=1 bash -c ${quote(x)}`,
    (x) => `env nice bash -ec ${quote(x)}`,
    (x) => `( trap ${quote(x)} EXIT )`,
    (x) => `echo ${quote(x)} | bash`,
    (x) => `find . -maxdepth 0 -exec bash -c ${quote(x)} ';'`,
  )
  const line = fc
    .tuple(spelling, fc.array(prefix, { maxLength: 3 }), fc.array(structure, { maxLength: 6 }))
    .map(([command, prefixes, wraps]) =>
      wraps.reduce((inner, wrap) => wrap(inner), prefixes.join('') + command),
    )
  const judge = judgeWith({ deny: ['danger -r'], allow: ['*'] })
  fc.assert(
    fc.property(line, (each) => judge(each) !== 'allow'),
    { seed: 17, numRuns: 2000 },
  )

  // Asking about everything would pass too, and so would lines that bash does not run.
  const cwd = scratchFolder(t)
  writeFileSync(join(cwd, 'danger'), '#!/bin/sh\n: > ran\n', { mode: 0o755 })
  const samples = fc.sample(line, { seed: 17, numRuns: 60 })
  const ran = samples.filter((each) => {
    rmSync(join(cwd, 'ran'), { force: true })
    spawnSync('bash', ['--norc', '-c', each], {
      cwd,
      env: { PATH: `${cwd}:${PATH}` },
      timeout: 20_000,
    })
    return existsSync(join(cwd, 'ran'))
  })
  t.ok(ran.length >= 55, `bash runs the command in ${ran.length} of 60`)
  t.ok(samples.filter((each) => judge(each) === 'deny').length >= 25, 'most are denied outright')
})

/** In each list, any spelling as a rule must deny every spelling as a command. */
const SAME = [
  ['rm -r', 'rm -R', 'rm --recursive', 'rm --rec', 'rm --r'],
  ['rm -rf', 'rm -fR', 'rm -r -f', 'rm --recursive --force', 'rm -R --for'],
  ['git push --force', 'git push -f', 'git push --forc'],
  ['git push --delete', 'git push -d', 'git push --del'],
  ['git branch -D', 'git branch -d -f', 'git branch --delete --force', 'git branch -fd'],
  ['git clean -fd', 'git clean -d --force'],
  ['git commit --no-verify', 'git commit -n', 'git commit --no-verif'],
  ['git reset --hard', 'git reset --har'],
  ['chmod -R', 'chmod --recursive', 'chmod --recur'],
  ['chmod 777', 'chmod 0777', 'chmod a+rwx', 'chmod ugo=rwx', 'chmod u=rwx,go+xwr'],
  ['chmod +x', 'chmod a+x', 'chmod ugo+x'],
  ['chown -R', 'chown --recursive'],
]

t.test('the usual spellings of rm, git, chmod and chown match each other', async (t) => {
  for (const spellings of SAME) {
    for (const rule of spellings)
      expectVerdicts(t, judgeWith({ deny: [rule] }), { deny: spellings.map((each) => `${each} x`) })
  }
})

t.test('a spelling matches in a cluster, behind git’s own options and in a refspec', async (t) => {
  const deny = ['git push --force*', 'git push --delete main', 'rm --recursive', 'chown root']
  expectVerdicts(t, judgeWith({ deny }), {
    deny: [
      'git push -uf origin main',
      'git push origin +main',
      'git push origin +HEAD:main',
      'git push origin "+$BRANCH"',
      'git push --mirr',
      'git push --force-w',
      'git -C tag -c a=b --git-dir add --no-pager push -f',
      'git push origin :main',
      'sudo /bin/rm -vR x',
      'chown root:wheel x',
    ],
    ask: ['git "$DO" -f', 'rm "-f$MORE" x', `python3 -c 'os.system("git push -f")'`],
    allow: [
      'git push origin main',
      'git push origin main:main',
      'git push origin :old',
      'git push --follow-tags',
      'git fetch -f origin +main',
      'rm -f x',
      'chown me:root x',
    ],
  })
  expectVerdicts(t, judgeWith({ deny: ['chmod -R', 'chmod 777', 'git branch -D', 'ls -r'] }), {
    allow: ['chmod -r x', 'chmod 755 x', 'chmod u+rwx x', 'git branch -d x', 'ls -R'],
  })
})

t.test('an allow rule covers only its own spelling', async (t) => {
  const allow = ['git push origin main', 'git push --force-with-lease', 'git status', 'rm -f']
  expectVerdicts(t, judgeWith({ allow, otherwise: 'deny' }), {
    allow,
    deny: ['git push origin +main', 'git push --force', 'git -C x status', 'rm -fR x'],
  })
})

t.test('no further arguments hide a synonym', async (t) => {
  const judge = judgeWith({ deny: ['git push -f', 'chmod 777', 'rm -r'] })
  const word = fc.stringMatching(/^[-+:=,a-z0-7R]{1,8}$/)
  const line = fc.constantFrom('git push --force', 'chmod a=rwx', 'rm -R')
  const isDenied = (start, words) => judge([start, ...words].join(' ')) === 'deny'
  t.doesNotThrow(() => fc.assert(fc.property(line, fc.array(word), isDenied), { seed: 1 }))
})
