package authtest

import (
	"bytes"
	"crypto"
	"crypto/aes"
	"crypto/cipher"
	"crypto/des"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha1"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"pontoon/internal/certtest"
)

// Claims are those of a token. Over the usual ones, a nil value removes the claim.
type Claims = map[string]any

// ClientSecret is what an Issuer wants of the client "gateway" for introspection.
const ClientSecret = "introspection-secret"

// Issuer is an OIDC provider on loopback. It introspects a token by answering with the token's own
// text, so that a test can have any answer.
type Issuer struct {
	URL string
	// Down makes every answer a 503, and Fetches counts those for the keys.
	Down    atomic.Bool
	Fetches atomic.Int64

	t   testing.TB
	key atomic.Pointer[jose.JSONWebKey]
}

// StartIssuer returns an issuer with one key.
func StartIssuer(t testing.TB) *Issuer {
	i := &Issuer{t: t}
	i.Rotate()
	server := httptest.NewUnstartedServer(http.HandlerFunc(i.serve))
	i.URL = "http://" + server.Listener.Addr().String()
	server.Start()
	t.Cleanup(server.Close)
	return i
}

func (i *Issuer) serve(w http.ResponseWriter, r *http.Request) {
	switch user, secret, _ := r.BasicAuth(); {
	case i.Down.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
	case r.URL.Path == "/.well-known/openid-configuration":
		_ = json.NewEncoder(w).Encode(Claims{"issuer": i.URL, "jwks_uri": i.URL + "/keys"})
	case r.URL.Path == "/keys":
		i.Fetches.Add(1)
		_, _ = w.Write(i.KeySet())
	case user == "gateway" && secret == ClientSecret:
		_, _ = w.Write([]byte(r.PostFormValue("token")))
	default:
		w.WriteHeader(http.StatusUnauthorized)
	}
}

// NewKey returns a signing key with an id.
func NewKey(t testing.TB, id string) *jose.JSONWebKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	return &jose.JSONWebKey{Key: key, KeyID: id, Algorithm: string(jose.ES256)}
}

// Rotate replaces the issuer's key.
func (i *Issuer) Rotate() { i.key.Store(NewKey(i.t, rand.Text())) }

// KeyID returns the id of the issuer's key.
func (i *Issuer) KeyID() string { return i.key.Load().KeyID }

// KeySet returns the issuer's JWKS.
func (i *Issuer) KeySet() []byte {
	data, _ := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{i.key.Load().Public()}})
	return data
}

// Token returns a JWT of alice for the audience pontoon, with changes.
func (i *Issuer) Token(changes Claims) string { return i.SignedWith(i.key.Load(), changes) }

// SignedWith is Token with another key.
func (i *Issuer) SignedWith(key *jose.JSONWebKey, changes Claims) string {
	claims := Claims{"iss": i.URL, "aud": "pontoon", "sub": "alice", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	payload, err := json.Marshal(claims)
	check(i.t, err)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(key.Algorithm), Key: key}, nil)
	check(i.t, err)
	signed, err := signer.Sign(payload)
	check(i.t, err)
	token, err := signed.CompactSerialize()
	check(i.t, err)
	return token
}

// LTPAPassword opens the key file of a WebSphere.
const LTPAPassword = "key-file-secret"

// WebSphere makes LTPA2 tokens.
type WebSphere struct {
	KeysFile string
	// Signer may be replaced, to forge tokens.
	Signer *rsa.PrivateKey

	t      testing.TB
	shared []byte
}

var encode = base64.StdEncoding.EncodeToString

func pad(data []byte, size int) []byte {
	count := size - len(data)%size
	return append(bytes.Clone(data), bytes.Repeat([]byte{byte(count)}, count)...)
}

// NewWebSphere writes a key file with escapes, a continued line and CRLF.
func NewWebSphere(t testing.TB) *WebSphere {
	signer, err := rsa.GenerateKey(rand.Reader, 1024)
	check(t, err)
	w := &WebSphere{t: t, Signer: signer, shared: []byte(rand.Text()[:24])}
	sum := sha1.Sum([]byte(LTPAPassword))
	block, err := des.NewTripleDESCipher(append(sum[:], 0, 0, 0, 0))
	check(t, err)
	sealed := pad(w.shared, des.BlockSize)
	for i := 0; i < len(sealed); i += des.BlockSize {
		block.Encrypt(sealed[i:], sealed[i:])
	}
	public := encode(append(signer.N.FillBytes(make([]byte, 129)), 1, 0, 1))
	w.KeysFile = certtest.File(t, fmt.Appendf(nil, "#Key file\r\ncom.ibm.websphere.CreationDate=Tue 13\\:49\r\n"+
		"com.ibm.websphere.ltpa.3DESKey=%s\r\ncom.ibm.websphere.ltpa.PublicKey = %s\\\r\n  %s\r\n",
		strings.ReplaceAll(encode(sealed), "=", `\=`), public[:60], public[60:]))
	return w
}

// Token signs and encrypts a body, with an outer expiry.
func (w *WebSphere) Token(body string, expiry time.Time) string {
	inner := sha1.Sum([]byte(body))
	outer := sha1.Sum(inner[:])
	signature, err := rsa.SignPKCS1v15(nil, w.Signer, crypto.SHA1, outer[:])
	check(w.t, err)
	data := pad(fmt.Appendf(nil, "%s%%%d%%%s", body, expiry.UnixMilli(), encode(signature)), aes.BlockSize)
	block, err := aes.NewCipher(w.shared[:aes.BlockSize])
	check(w.t, err)
	cipher.NewCBCEncrypter(block, w.shared[:aes.BlockSize]).CryptBlocks(data, data)
	return encode(data)
}
