// Follows the code under test, and prints the result of each example as a literal.
#include <iomanip>
#include <iostream>
#include <optional>
#include <tuple>
namespace conductor {
template <class T> void show(const T &value) {
    if constexpr (std::is_convertible_v<T, std::string>) {
        std::cout << '"';
        for (char each : std::string(value))
            std::cout << (each == '"' || each == '\\' || each == '\n' ? "\\" : "") << (each == '\n' ? 'n' : each);
        std::cout << '"';
    } else if constexpr (std::is_same_v<T, char>) show(std::string(1, value));
    else if constexpr (std::is_arithmetic_v<T>) std::cout << std::boolalpha << std::setprecision(17) << value;
    else if constexpr (requires { *value; value.has_value(); }) value ? show(*value) : void(std::cout << "null");
    else if constexpr (requires { typename T::mapped_type; }) {
        std::cout << '{';
        for (auto &[key, each] : value) show(key), std::cout << ':', show(each), std::cout << ',';
        std::cout << '}';
    } else {
        constexpr bool is_set = requires { typename T::key_type; };
        std::cout << (is_set ? '{' : '[');
        if constexpr (requires { value.begin(); }) for (typename T::value_type each : value) show(each), std::cout << ',';
        else std::apply([](auto &...each) { ((show(each), std::cout << ','), ...); }, value);
        std::cout << (is_set ? '}' : ']');
    }
}
template <class T> void report(const T &value) { std::cout << "\n#result# "; show(value); std::cout << std::endl; }
// The parameters' own types make values of the braces, and give a reference something to refer to.
template <class R, class... A> void call(R (*function)(A...), std::decay_t<A>... given) { report(function(given...)); }
template <class R, class O, class... A> void call(R (O::*method)(A...), std::decay_t<A>... given) {
    report((O().*method)(given...));
}
template <class R, class O, class... A> void call(R (O::*method)(A...) const, std::decay_t<A>... given) {
    report((O().*method)(given...));
}
}
int main() {
/* the calls */
}
