// Package ltpa checks WebSphere's LTPA2 tokens. The format dictates the ciphers.
package ltpa

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/des"
	"crypto/rsa"
	"crypto/sha1"
	"crypto/subtle"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"
	"strings"
	"time"

	"github.com/magiconair/properties"

	"pontoon/configs"
	"pontoon/internal/auth/source"
)

const (
	sharedKeyProperty = "com.ibm.websphere.ltpa.3DESKey"
	publicKeyProperty = "com.ibm.websphere.ltpa.PublicKey"

	minModulusBits, maxModulusBits = 1024, 8192
)

// Keys are those of one key file.
type Keys struct {
	cipher     cipher.Block
	iv         []byte
	public     *rsa.PublicKey
	skew       time.Duration
	signatures source.Slots
}

var errPassword = errors.New("does not open the shared key in keys_file")

// Open reads the key file of config.Auth.LTPA. signatures bounds computing.
func Open(config *configs.Config, signatures source.Slots) (*Keys, error) {
	settings := config.Auth.LTPA
	data, err := source.ReadFile(settings.KeysFile, source.MaxKeyFileBytes)
	if err != nil {
		return nil, config.Problem("auth.ltpa.keys_file", err)
	}
	keys, err := parseKeys(data, settings.Password)
	if errors.Is(err, errPassword) {
		return nil, config.Problem("auth.ltpa.password", err)
	} else if err != nil {
		return nil, config.Problem("auth.ltpa.keys_file", fmt.Errorf("%s %w", settings.KeysFile, err))
	}
	keys.skew, keys.signatures = config.Auth.ClockSkew, signatures
	return keys, nil
}

func parseKeys(data []byte, password string) (*Keys, error) {
	loader := properties.Loader{Encoding: properties.ISO_8859_1, DisableExpansion: true}
	// The library does not continue a line that ends in a backslash and CRLF.
	file, err := loader.LoadBytes(bytes.ReplaceAll(bytes.TrimPrefix(data, []byte("\uFEFF")), []byte("\r\n"), []byte("\n")))
	if err != nil {
		return nil, errors.New("is not a Java properties file")
	}
	sealed := decode(file.GetString(sharedKeyProperty, ""))
	if len(sealed) < aes.BlockSize || len(sealed)%des.BlockSize != 0 {
		return nil, errors.New("has no valid " + sharedKeyProperty)
	}
	public := parsePublicKey(decode(file.GetString(publicKeyProperty, "")))
	if public == nil || public.N.BitLen() < minModulusBits || public.N.BitLen() > maxModulusBits {
		return nil, fmt.Errorf("has no valid %s of %d to %d bits", publicKeyProperty, minModulusBits, maxModulusBits)
	}
	shared, err := unseal(sealed, password)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(shared[:aes.BlockSize])
	return &Keys{cipher: block, iv: shared[:aes.BlockSize], public: public}, err
}

// unseal undoes 3DES-ECB under the password's SHA-1, padded with zeros.
func unseal(sealed []byte, password string) ([]byte, error) {
	const keyBytes = 3 * des.BlockSize
	sum := sha1.Sum([]byte(password))
	block, err := des.NewTripleDESCipher(append(sum[:], make([]byte, keyBytes-sha1.Size)...))
	if err != nil {
		return nil, err
	}
	shared := make([]byte, len(sealed))
	for i := 0; i < len(sealed); i += des.BlockSize {
		block.Decrypt(shared[i:], sealed[i:])
	}
	// WebSphere pads a key of 24 bytes. A key with no padding cannot show that the password is wrong.
	// Noise ends in one valid byte of padding too often, so a key of another length must be a usual one.
	if key, padded := unpad(shared, des.BlockSize); len(shared) > keyBytes && (!padded || len(key)%4 != 0) {
		return nil, errPassword
	}
	return shared, nil
}

// parsePublicKey reads WebSphere's layout, a modulus (with a leading zero) and then three bytes of
// exponent, or else DER.
func parsePublicKey(data []byte) *rsa.PublicKey {
	if key, err := x509.ParsePKIXPublicKey(data); err == nil {
		public, _ := key.(*rsa.PublicKey)
		return public
	}
	if public, err := x509.ParsePKCS1PublicKey(data); err == nil {
		return public
	}
	split := len(data) - 3
	if split <= 0 {
		return nil
	}
	public := &rsa.PublicKey{N: new(big.Int).SetBytes(data[:split]), E: int(new(big.Int).SetBytes(data[split:]).Int64())}
	if public.N.Bit(0) == 0 || public.E < 3 || public.E%2 == 0 {
		return nil
	}
	return public
}

// unpad takes off PKCS #7 padding in constant time. Data with none comes back whole.
func unpad(data []byte, blockSize int) (_ []byte, ok bool) {
	count := int(data[len(data)-1])
	good := subtle.ConstantTimeLessOrEq(1, count) & subtle.ConstantTimeLessOrEq(count, blockSize)
	for i := 1; i <= blockSize; i++ {
		good &= subtle.ConstantTimeByteEq(data[len(data)-i], byte(count)) | subtle.ConstantTimeLessOrEq(count+1, i)
	}
	return data[:len(data)-subtle.ConstantTimeSelect(good, count, 0)], good == 1
}

// decode returns nil for what is not base64, with or without padding.
func decode(text string) []byte {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimSpace(text), "="))
	if err != nil {
		return nil
	}
	return data
}
