package sqleval

import (
	"bytes"
	"crypto/cipher"
	"crypto/des" //nolint:gosec // SeaTunnel's jobs use it
	"crypto/hmac"
	"crypto/md5" //nolint:gosec // for matching digests that other systems made
	cryptorand "crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash"
	"math/rand/v2"
	"unicode/utf8"
)

func appendMD5(buf []byte, s string) []byte {
	sum := md5.Sum(bytesOf(s)) //nolint:gosec // see the import
	return hex.AppendEncode(buf, sum[:])
}

func appendSHA256(buf []byte, s string) []byte {
	sum := sha256.Sum256(bytesOf(s))
	return hex.AppendEncode(buf, sum[:])
}

func (c *compiler) hmac(args []*node) *node {
	keyed := prepared(c, args[0], func(key string) (hash.Hash, error) { return hmac.New(sha256.New, []byte(key)), nil })
	var sum [sha256.Size]byte
	return c.eachRow(stringType, args, func(n *node, i int32) error {
		h, err := keyed(i)
		h.Reset()
		h.Write(bytesOf(args[1].strs[i]))
		n.setAppended(i, hex.AppendEncode(n.buf, h.Sum(sum[:0])))
		return err
	})
}

// desVector is the fixed initialization vector that SeaTunnel uses.
const desVector = "12345678"

func ciphers(apply func(buf []byte, key cipher.Block, s string) ([]byte, error)) binder {
	return func(c *compiler, args []*node) *node {
		keyOf := prepared(c, args[0], func(password string) (cipher.Block, error) {
			if len(password) < des.BlockSize {
				return nil, errors.New("the password must have at least 8 bytes")
			}
			return des.NewCipher([]byte(password[:des.BlockSize])) //nolint:gosec // see the import
		})
		return c.eachRow(stringType, args, func(n *node, i int32) error {
			key, err := keyOf(i)
			if err != nil {
				return err
			}
			buf, err := apply(n.buf, key, args[1].strs[i])
			n.setAppended(i, buf)
			return err
		})
	}
}

func appendEncrypted(buf []byte, key cipher.Block, s string) ([]byte, error) {
	padding := des.BlockSize - len(s)%des.BlockSize
	data := append([]byte(s), bytes.Repeat([]byte{byte(padding)}, padding)...)
	cipher.NewCBCEncrypter(key, []byte(desVector)).CryptBlocks(data, data)
	return base64.StdEncoding.AppendEncode(buf, data), nil
}

func appendDecrypted(buf []byte, key cipher.Block, s string) ([]byte, error) {
	data, err := base64.StdEncoding.DecodeString(s)
	if err != nil || len(data) == 0 || len(data)%des.BlockSize != 0 {
		return buf, errors.New("the text did not come from DES_ENCRYPT")
	}
	cipher.NewCBCDecrypter(key, []byte(desVector)).CryptBlocks(data, data)
	padding := data[len(data)-1]
	plain, ok := bytes.CutSuffix(data, bytes.Repeat([]byte{padding}, int(padding)))
	if !ok || padding == 0 || padding > des.BlockSize || !utf8.Valid(plain) {
		return buf, errors.New("the password is wrong, or the text is damaged")
	}
	return append(buf, plain...), nil
}

// randomBits seeds on first use, since a guest has no real randomness while it plans.
func (m *machine) randomBits() uint64 {
	if m.random == nil {
		var seed [32]byte
		_, _ = cryptorand.Read(seed[:]) // it never fails
		m.random = rand.NewChaCha8(seed)
	}
	return m.random.Uint64()
}

func (c *compiler) uuid([]*node) *node {
	c.program.Random = true
	return c.volatile(stringType, func(n *node, sel []int32) {
		for _, i := range sel {
			var id [16]byte
			binary.BigEndian.PutUint64(id[:], n.m.randomBits()&^0xf000|0x4000) // version 4
			binary.BigEndian.PutUint64(id[8:], n.m.randomBits()>>2|1<<63)      // variant 1
			buf := hex.AppendEncode(n.buf, id[:4])
			for _, group := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
				buf = hex.AppendEncode(append(buf, '-'), group)
			}
			n.setAppended(i, buf)
		}
	})
}

func (c *compiler) rand(args []*node) *node {
	if len(args) == 1 {
		return c.eachRow(doubleType, args, func(n *node, i int32) error { return n.setFloat(i, seeded(args[0].ints[i])) })
	}
	c.program.Random = true
	return c.volatile(doubleType, func(n *node, sel []int32) {
		for _, i := range sel {
			n.floats[i] = float64(n.m.randomBits()>>11) / (1 << 53)
		}
	})
}

// seeded returns the first double of the generator that java.util.Random specifies.
func seeded(seed int64) float64 {
	const multiplier, mask = 0x5DEECE66D, 1<<48 - 1
	first := ((seed^multiplier)*multiplier + 11) & mask
	second := (first*multiplier + 11) & mask
	return float64(first>>22<<27+second>>21) / (1 << 53)
}
