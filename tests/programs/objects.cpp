// C++: mangled names, virtual calls, destructors and exceptions.
namespace signal {

struct Lock {
  Lock();
  ~Lock();
};

struct Error {
  int code;
};

struct Sink {
  virtual void write(const float *data, int count) = 0;
};

template <typename T> struct Buffer {
  T *data;
  int size;
  T energy() const;
};

template <typename T> T Buffer<T>::energy() const {
  T sum = 0;
  for (const T *at = data; at != data + size; ++at) sum += *at * *at;
  return sum;
}

template struct Buffer<float>;
template struct Buffer<int>;

int amplify(Buffer<float> &out, const float *__restrict in, float gain, Sink &sink) {
  Lock lock;
  if (out.size < 0) throw Error{out.size};
  try {
    sink.write(in, out.size);
    for (int i = 0; i < out.size; i++) out.data[i] = in[i] * in[i] * gain + 1;
    sink.write(out.data, out.size);
  } catch (const Error &error) {
    return error.code;
  }
  return 0;
}

float smooth(int count, const float *in, float weight) __asm__("signal: smooth (one pole)");

float smooth(int count, const float *in, float weight) {
  float state = 0;
  for (int i = 0; i < count; i++) state = state * weight + in[i] * in[i];
  return state;
}

} // namespace signal
