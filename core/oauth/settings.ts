import Type from 'typebox'

export const GOOGLE_ISSUER = 'https://accounts.google.com'

/** The `auth` section of the config. */
export const AuthSettings = Type.Object({
  google: Type.Optional(
    Type.Object(
      {
        clientId: Type.String({ description: 'The id of your OAuth client at Google.' }),
        clientSecret: Type.String({ description: 'That client’s secret.' }),
        allow: Type.Array(Type.String(), {
          default: [],
          description:
            'The addresses that may sign in. Removing one ends its grants at the next reload.',
        }),
        issuer: Type.String({
          default: GOOGLE_ISSUER,
          description: 'The OpenID provider. Any that has a userinfo endpoint can replace Google.',
        }),
      },
      { description: 'Turns on sign-in, which claude.ai needs. Bearer tokens work without it.' },
    ),
  ),
  redirectUris: Type.Array(Type.String(), {
    default: [],
    description: 'Exact URIs that clients may return to, besides the known clients’ and loopback.',
  }),
  clients: Type.Array(
    Type.Object({
      id: Type.String({ minLength: 1, description: 'The client id that it sends, usually a URL.' }),
      name: Type.String({ minLength: 1, maxLength: 80, description: 'For the consent page.' }),
      redirectUris: Type.Array(Type.String(), {
        minItems: 1,
        description: 'Where it may return to.',
      }),
    }),
    { default: [], description: 'Clients that do not register, besides the built-in ones.' },
  ),
})
