program main
  use, intrinsic :: iso_c_binding
  use reducers_mod
  implicit none
  real(c_float), target :: u(3, 2), total
  real(c_double), target :: rows(2)
  type(reducers_f32_at2_t), target :: best
  complex(c_double_complex), pointer :: z(:), whole

  u = reshape([1, 2, 9, 4, 5, 6], shape(u))
  call reducers_measure(reducers_box([1, 1], [3, 2]), u, total, c_loc(best), rows)
  if (nint(total) /= 27 .or. any(best%index /= maxloc(u)) .or. any(nint(rows) /= [12, 15])) error stop "measure"

  allocate (z(2), whole)
  z = [(1, 2), (3, 4)]
  call reducers_rotate(reducers_box(1, 2), z, (0.0_c_double, 1.0_c_double), whole)
  if (abs(whole - (-6, 4)) > 0) error stop "rotate"
end program
