// Follows the code under test, and prints the result of each example as a literal.
class ConductorExamples {
    static Object take(Object given, java.lang.reflect.Type type) {
        var generic = type instanceof java.lang.reflect.ParameterizedType ? (java.lang.reflect.ParameterizedType) type : null;
        Class<?> kind = generic != null ? (Class<?>) generic.getRawType() : type instanceof Class ? (Class<?>) type : Object.class;
        java.lang.reflect.Type[] inner = generic != null ? generic.getActualTypeArguments() : new Class<?>[] {Object.class, Object.class};
        String name = kind.getSimpleName().toLowerCase();
        if (given instanceof Object[] && kind.isArray()) {
            Object[] items = (Object[]) given;
            Object array = java.lang.reflect.Array.newInstance(kind.getComponentType(), items.length);
            for (int at = 0; at < items.length; at++) java.lang.reflect.Array.set(array, at, take(items[at], kind.getComponentType()));
            return array;
        }
        if (given instanceof Object[] && name.endsWith("map")) {
            var map = new java.util.LinkedHashMap<Object, Object>();
            for (Object pair : (Object[]) given) map.put(take(((Object[]) pair)[0], inner[0]), take(((Object[]) pair)[1], inner[1]));
            return map;
        }
        if (given instanceof Object[]) {
            java.util.Collection<Object> items = name.endsWith("set") ? new java.util.LinkedHashSet<>() : new java.util.ArrayList<>();
            for (Object each : (Object[]) given) items.add(take(each, inner[0]));
            return items;
        }
        if (given instanceof String && name.startsWith("char") && !name.equals("charsequence")) return ((String) given).charAt(0);
        if (given instanceof Number && name.equals("double")) return ((Number) given).doubleValue();
        if (given instanceof Number && name.equals("float")) return ((Number) given).floatValue();
        if (given instanceof Long && !name.equals("long") && ((Long) given).intValue() == (Long) given) return ((Long) given).intValue();
        return given;
    }

    static String show(Object value) {
        var parts = new java.util.ArrayList<String>();
        if (value instanceof java.util.Optional) return show(((java.util.Optional<?>) value).orElse(null));
        if (value instanceof CharSequence || value instanceof Character)
            return '"' + value.toString().replace("\\", "\\\\").replace("\"", "\\\"").replace("\n", "\\n") + '"';
        if (value instanceof java.util.Map) {
            ((java.util.Map<?, ?>) value).forEach((key, each) -> parts.add(show(key) + ":" + show(each)));
            return "{" + String.join(",", parts) + "}";
        }
        if (value instanceof Iterable) ((Iterable<?>) value).forEach(each -> parts.add(show(each)));
        else if (value == null || !value.getClass().isArray()) return String.valueOf(value);
        else for (int at = 0; at < java.lang.reflect.Array.getLength(value); at++) parts.add(show(java.lang.reflect.Array.get(value, at)));
        return value instanceof java.util.Set ? "{" + String.join(",", parts) + "}" : parts.toString();
    }

    static void call(Class<?> owner, String name, Object[] given) throws Throwable {
        String shown = "?";
        for (var method : owner.getDeclaredMethods()) {
            if (!method.getName().equals(name) || method.getParameterCount() != given.length || method.getReturnType() == void.class) continue;
            try {
                Object[] taken = new Object[given.length];
                for (int at = 0; at < given.length; at++) taken[at] = take(given[at], method.getGenericParameterTypes()[at]);
                method.setAccessible(true);
                Object target = null;
                if (!java.lang.reflect.Modifier.isStatic(method.getModifiers())) {
                    var make = owner.getDeclaredConstructor();
                    make.setAccessible(true);
                    target = make.newInstance();
                }
                shown = show(method.invoke(target, taken));
                break;
            } catch (java.lang.reflect.InvocationTargetException thrown) {
                throw thrown.getCause();
            } catch (ReflectiveOperationException | RuntimeException unfit) {
            }
        }
        System.out.println("\n#result# " + shown);
    }

    public static void main(String[] arguments) throws Throwable {
/* the calls */
    }
}
