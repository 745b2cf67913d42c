// Follows the code under test, and prints the result of each example as a literal.
func conductorTake(given interface{}, kind reflect.Type) reflect.Value {
	items, isList := given.([]interface{})
	text, isText := given.(string)
	switch {
	case given == nil:
		return reflect.Zero(kind)
	case isList && kind.Kind() == reflect.Map:
		made := reflect.MakeMap(kind)
		for _, each := range items {
			pair := each.([]interface{})
			made.SetMapIndex(conductorTake(pair[0], kind.Key()), conductorTake(pair[1], kind.Elem()))
		}
		return made
	case isList && kind.Kind() != reflect.Interface:
		made := reflect.New(kind).Elem()
		if kind.Kind() == reflect.Slice {
			made = reflect.MakeSlice(kind, len(items), len(items))
		}
		for at, each := range items {
			made.Index(at).Set(conductorTake(each, kind.Elem()))
		}
		return made
	case isText && (kind.Kind() == reflect.Int32 || kind.Kind() == reflect.Uint8):
		return reflect.ValueOf([]rune(text)[0]).Convert(kind)
	case !isText && kind.Kind() == reflect.String:
		panic("not a text")
	}
	return reflect.ValueOf(given).Convert(kind)
}

func conductorCall(function interface{}, given []interface{}) {
	kind, taken, shown := reflect.TypeOf(function), []reflect.Value{}, []byte("?")
	func() {
		defer func() { recover() }()
		for at, each := range given {
			taken = append(taken, conductorTake(each, kind.In(at)))
		}
	}()
	if len(taken) == len(given) && len(given) == kind.NumIn() && kind.NumOut() > 0 && !kind.IsVariadic() {
		results := []interface{}{}
		for _, each := range reflect.ValueOf(function).Call(taken) {
			if each.Kind() == reflect.Slice && each.Len() == 0 {
				results = append(results, []int{})
			} else if each.Type().String() != "error" || !each.IsNil() {
				results = append(results, each.Interface())
			}
		}
		var whole interface{} = results
		if len(results) == 1 {
			whole = results[0]
		}
		if text, failure := conductorJSON.Marshal(whole); failure == nil {
			shown = text
		}
	}
	fmt.Println("\n#result#", string(shown))
}

func main() {
/* the calls */
}
