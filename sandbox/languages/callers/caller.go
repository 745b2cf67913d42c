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

func conductorShow(value reflect.Value) string {
	parts := []string{}
	switch value.Kind() {
	case reflect.Interface, reflect.Ptr:
		if value.IsNil() {
			return "null"
		}
		if value.Elem().Kind() != reflect.Struct {
			return conductorShow(value.Elem())
		}
	case reflect.Slice, reflect.Array:
		for at := 0; at < value.Len(); at++ {
			parts = append(parts, conductorShow(value.Index(at)))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case reflect.Map:
		for _, key := range value.MapKeys() {
			parts = append(parts, conductorShow(key)+":"+conductorShow(value.MapIndex(key)))
		}
		sort.Strings(parts)
		return "{" + strings.Join(parts, ",") + "}"
	}
	if text, failure := conductorJSON.Marshal(value.Interface()); failure == nil {
		return string(text)
	}
	return fmt.Sprint(value)
}

func conductorCall(function interface{}, given []interface{}) {
	kind, taken, shown := reflect.TypeOf(function), []reflect.Value{}, "?"
	func() {
		defer func() { recover() }()
		for at, each := range given {
			taken = append(taken, conductorTake(each, kind.In(at)))
		}
	}()
	if len(taken) == len(given) && len(given) == kind.NumIn() && kind.NumOut() > 0 && !kind.IsVariadic() {
		results := []interface{}{}
		for _, each := range reflect.ValueOf(function).Call(taken) {
			if each.Type().String() != "error" || !each.IsNil() {
				results = append(results, each.Interface())
			}
		}
		whole := reflect.ValueOf(results)
		if len(results) == 1 {
			whole = whole.Index(0)
		}
		shown = conductorShow(whole)
	}
	fmt.Println("\n#result#", shown)
}

func main() {
/* the calls */
}
