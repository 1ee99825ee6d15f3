package player

// This file keeps the view of a long collection short.

import "math"

const (
	// A longer collection is shown by a sample, as upnotch's `sample_places` chooses it, and by a digest.
	mostItems     = 300
	leadingItems  = 100
	middleItems   = 100
	trailingItems = 20
)

// sampled returns a short collection's items, or else a sample of them and a digest of all.
func sampled(items list) list {
	if len(items) <= mostItems {
		return items
	}
	sample := append(list{}, items[:leadingItems]...)
	for place := leadingItems; place < len(items)-trailingItems; place += len(items) / middleItems {
		sample = append(sample, items[place])
	}
	sample = append(sample, items[len(items)-trailingItems:]...)
	sums := &floatSums{}
	exact := checksum(writeJSON(nil, sums.without(items))) >> 12
	if sums.isCut {
		return append(sample, list{"length", len(items), nil, 0})
	}
	floats := object{"size": sums.count, "sums": list{sums.sum}, "norms": list{sums.norm}, "largest": sums.largest,
		"dtype": sums.dtype, "exact": nil, "blanks": 0}
	return append(sample, list{"length", len(items), list{"digest", exact, object{"<number>": list{"sums", floats}}}, 0})
}

// floatSums takes the floats out of a view, since they may differ in their last digits, and sums them with weights.
type floatSums struct {
	count              int
	sum, norm, largest float64
	dtype              interface{}
	isCut              bool
}

func (s *floatSums) without(shown interface{}) interface{} {
	switch shown := shown.(type) {
	case float64:
		if math.IsNaN(shown) || math.IsInf(shown, 0) {
			return shown
		}
		s.count++
		s.sum += shown * float64(mix(1, uint64(s.count))>>54) / 1024
		s.norm, s.largest = math.Hypot(s.norm, shown), math.Max(s.largest, math.Abs(shown))
		return nil
	case list:
		if len(shown) == 3 && shown[0] == "narrow" {
			s.dtype = "float32"
		}
		s.isCut = s.isCut || (len(shown) == 1 && shown[0] == "cut")
		parts := make(list, len(shown))
		for place, part := range shown {
			parts[place] = s.without(part)
		}
		return parts
	case object:
		parts := list{}
		for _, key := range sortedKeys(shown) {
			parts = append(parts, s.without(shown[key]))
		}
		return parts
	}
	return shown
}
