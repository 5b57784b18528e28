/**
 * What `read_file` refuses on every computer. Plugins and `denyRead` add to it. A name with no wildcard
 * is followed if it is a link in home, which is why some are written `name{,*}`.
 */
export const SECRET_PATHS = [
  // SSH and GnuPG. A private key in PEM form is also refused by its content, wherever it lies.
  '**/.ssh/id_!(*.pub)',
  '/etc/ssh/ssh_host_*_key',
  '**/.gnupg',
  // Cloud, package and repository logins.
  '**/.{aws,azure,kube,oci}',
  ...['**/.config', '$XDG_CONFIG_HOME'].map(
    (folder) => `${folder}/{gcloud,gh,glab-cli,doctl,hcloud,rclone,op,git/credentials}`,
  ),
  '**/.docker/config.json',
  '**/.terraform.d/credentials*',
  '**/.cargo/credentials*',
  '**/.{netrc,npmrc,pypirc,pgpass,git-credentials,vault-token}',
  // Browsers' cookies and the desktop's passwords: the usual folders, then a profile's files anywhere.
  '**/.config/{chromium,google-chrome,BraveSoftware,microsoft-edge,vivaldi,opera}',
  '**/snap/{chromium,firefox,brave}/common',
  '**/.mozilla',
  '**/.local/share/{keyrings,kwalletd}',
  '**/@(Default|Profile *|Network)/@(Cookies|Login Data|Login Data For Account|Web Data)?(-journal)',
  '**/@(cookies.sqlite*|key4.db)',
  // The same on macOS.
  '**/Library/{Keychains,Cookies,Safari,Containers/com.apple.Safari}',
  '**/Library/Application Support/{Google/Chrome,Chromium,BraveSoftware,Microsoft Edge,Arc,Vivaldi,com.operasoftware.Opera,Firefox}',
  // The environment of a project or a process, with editors' backups of it.
  '**/.env',
  '**/.env[-._]!(example|sample|template)',
  '**/?(#).env[~#]',
  '**/!(example|sample|template).env?(~)',
  '**/.envrc',
  '/proc/**/{environ,cmdline,mem}',
  '/proc/kcore',
  '/etc/{shadow,gshadow}*',
  // Gangway's own, in their usual places.
  '**/.config/gangway',
  '**/.local/share/gangway',
  '**/.gangway',
  '/etc/gangway',
  // The copies that a write makes, which may be of any file above.
  '**/.gangway-*.tmp',
  '**/*.gangway-unfinished-*',
]
