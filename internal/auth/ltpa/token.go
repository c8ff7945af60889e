package ltpa

import (
	"cmp"
	"context"
	"crypto"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rsa"
	"crypto/sha1"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-ldap/ldap/v3"

	"pontoon/internal/auth/source"
)

// errInvalid is the one answer to all that goes wrong before the signature is verified. To tell
// bad padding from a bad signature would let a client decrypt tokens.
var errInvalid = source.Reject("the token is not a valid LTPA2 token")

// Check says whose a token is.
func (k *Keys) Check(ctx context.Context, token string) (source.Identity, error) {
	if err := k.signatures.Take(ctx); err != nil {
		return source.Identity{}, err
	}
	defer k.signatures.Release()
	body, expiry, ok := k.open(token)
	if !ok {
		return source.Identity{}, errInvalid
	}
	return k.identify(body, expiry)
}

// open decrypts body%expiry%signature and verifies it. Every ciphertext costs one RSA operation,
// whatever its padding and fields are like.
func (k *Keys) open(token string) (body, expiry string, ok bool) {
	if unescaped, err := url.PathUnescape(token); err == nil { // as it may be in a cookie
		token = unescaped
	}
	data := decode(token)
	if len(data) == 0 || len(data)%aes.BlockSize != 0 {
		return "", "", false
	}
	cipher.NewCBCDecrypter(k.cipher, k.iv).CryptBlocks(data, data)
	data, padded := unpad(data, aes.BlockSize)
	rest, encoded := cutLast(string(data))
	body, expiry = cutLast(rest)

	signature, given := make([]byte, k.public.Size()), decode(encoded)
	fits := len(given) <= len(signature)
	if fits {
		copy(signature[len(signature)-len(given):], given)
	}
	inner := sha1.Sum([]byte(body))
	outer := sha1.Sum(inner[:])
	signed := rsa.VerifyPKCS1v15(k.public, crypto.SHA1, outer[:], signature) == nil
	return body, expiry, signed && padded && fits
}

// cutLast cuts at the last %, since only the body can hold one.
func cutLast(text string) (before, after string) {
	i := strings.LastIndexByte(text, '%')
	return text[:max(i, 0)], text[i+1:]
}

func (k *Keys) identify(body, outerExpiry string) (id source.Identity, err error) {
	const year9999 = 253_370_764_800_000
	fields := parseBody(body)
	// The signature covers expire, and not the outer expiry.
	millis, err := strconv.ParseInt(cmp.Or(fields["expire"], outerExpiry), 10, 64)
	if err != nil {
		return id, errInvalid
	}
	if id.Expires, err = source.EndOf(time.UnixMilli(min(max(millis, 0), year9999)), k.skew); err != nil {
		return id, err
	}
	realmAndName, isUser := strings.CutPrefix(fields["u"], "user:")
	_, name, _ := strings.Cut(realmAndName, "/")
	if id.User = userOf(name); !isUser || id.User == "" {
		return id, source.Reject("the token names no user")
	}
	return id, nil
}

// userOf takes the user id out of a DN, as Amlen does, so that policies can name it as they do with LDAP.
func userOf(name string) string {
	if dn, err := ldap.ParseDN(name); err == nil && len(dn.RDNs) > 0 && len(dn.RDNs[0].Attributes) == 1 {
		if first := dn.RDNs[0].Attributes[0]; strings.EqualFold(first.Type, "uid") || strings.EqualFold(first.Type, "cn") {
			return first.Value
		}
	}
	return name
}

// parseBody reads key:value$key:value. A backslash makes a separator text, and otherwise is text itself, as in a DN.
func parseBody(body string) map[string]string {
	fields := map[string]string{}
	var field []byte
	for i := 0; i <= len(body); i++ {
		switch {
		case i == len(body) || body[i] == '$':
			key, value, _ := strings.Cut(string(field), ":")
			fields[key], field = value, field[:0]
		case body[i] == '\\' && i+1 < len(body) && strings.IndexByte("$:%|", body[i+1]) >= 0:
			i++
			fallthrough
		default:
			field = append(field, body[i])
		}
	}
	return fields
}
